"""Holds each request that the model receives to what the client said. It is silent where traffic cannot tell."""
