"""The one loader, and a class for each kind of network: audio in, typed results out."""
