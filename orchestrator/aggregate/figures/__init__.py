"""How each generic figure is drawn."""
