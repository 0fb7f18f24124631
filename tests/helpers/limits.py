"""Running a command under the least memory limit that it takes."""

import re

from tests.helpers.basics import PROGRAM
from tools.measure import measure


def peak_and_least_limit(command, folder):
    """Both in bytes. The limit starts at 400M, and follows the command's refusals."""
    limit = 400
    while (run := measure([*PROGRAM, *command, "--mem-limit", f"{limit}M"], folder)).returncode:
        asked = re.search(r"--mem-limit (\d+)M", run.stderr)
        assert asked and int(asked[1]) > limit, run.stderr
        limit = int(asked[1])
    return run.peak_bytes, limit * 10**6
