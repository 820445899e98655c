"""File formats, one module each. Import the module you need: this package loads none of them."""
