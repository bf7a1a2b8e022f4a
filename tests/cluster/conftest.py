import os

# Only `make test-ray` has the settings that keep Ray on loopback.
if "PYDECODE_TEST_RAY" not in os.environ:
    collect_ignore_glob = ["test_*.py"]
