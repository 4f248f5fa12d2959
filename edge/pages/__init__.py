"""The responses that the edge serves itself: the bundle, /health and /help. Any carrier can use them."""
