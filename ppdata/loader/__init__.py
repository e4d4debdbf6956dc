"""The Loader: workers, shared slots, collation and the hand-over to Paddle."""
