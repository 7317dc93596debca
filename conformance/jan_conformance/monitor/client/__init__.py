"""What traffic can show of the rules that bind a client. One line breaks at most one rule: the most specific."""
