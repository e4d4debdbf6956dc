"""The lazy image: decoding, recorded steps, the pixel cache and the kernels behind them."""
