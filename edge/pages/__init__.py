"""What the edge answers by itself: the bundle, its health and its help. No carrier is assumed."""
