"""The wire formats that models speak, and the client that calls them."""
