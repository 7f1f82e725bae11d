"""Images with their own pixels and defects, and the views that models take of them."""
