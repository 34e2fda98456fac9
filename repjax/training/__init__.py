"""The method protocol and the one loop that trains any method."""
