"""Reports side by side: two runs case by case, their schemas, and the matrix of many."""
