"""What carries a turn out. An agent is a coroutine that is given a `LiveTurn` and ends it.

`scripted` plays stories and says so; `model` asks an OpenAI-compatible service. `runner` owns their tasks.
"""
