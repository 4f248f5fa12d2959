"""The agents that run turns. An agent is a coroutine that receives a `RunningTurn`, adds events and ends it.

- `scripted` plays fixed scenarios, and its results are marked as scripted. `scenarios` and `build_log` hold
  their text.
- `model` sends the conversation to an OpenAI-compatible service.
- `running_turn` is the interface through which an agent reads and writes its turn.
- `runner` starts and cancels the agents' asyncio tasks.
"""
