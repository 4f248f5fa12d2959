from hypothesis import HealthCheck, settings

# Seeded, so that a failure repeats; no deadline, since speed belongs to the benchmarks.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

pytest_plugins = ["tests.edges"]
