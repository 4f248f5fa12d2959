from hypothesis import HealthCheck, settings

# Use a fixed seed, so that a failure is reproducible. Set no deadline: the benchmarks measure speed.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

pytest_plugins = ["tests.edges"]
