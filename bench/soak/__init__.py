"""A bounded soak on loopback: mixed traffic while the backend fails, the policy reloads and clients vanish.

Every request carries a mark. `backend` writes down each one that arrives and puts it in its answer, `clients`
write down what came back, and `__main__` compares the two.
"""
