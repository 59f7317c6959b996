"""The xbook command."""
