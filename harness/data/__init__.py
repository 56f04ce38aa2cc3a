"""From files to the prepared store, and from the store to sessions."""
