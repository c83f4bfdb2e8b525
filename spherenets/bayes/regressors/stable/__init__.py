"""The deep alpha-stable kernel process of Loria and Bhadra (ICLR 2025), and regression with it."""
