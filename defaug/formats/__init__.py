"""The files that users bring and take away. A format's reader and writer share a file."""
