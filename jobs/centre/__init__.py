"""What a centre makes its own: the portal's name, look, links, messages and terms."""
