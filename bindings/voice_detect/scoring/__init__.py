"""From two voice vectors to a score, and from a score to a verdict. Nothing here runs a network."""
