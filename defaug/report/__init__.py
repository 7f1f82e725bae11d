"""Results for people: in the terminal, in a notebook and as one HTML file."""
