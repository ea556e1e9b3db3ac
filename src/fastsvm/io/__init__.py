"""Data files and model files. Import the module that you need: this package loads none."""
