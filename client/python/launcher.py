#!python
"""Runs the program of this script's name; scripts/wheel installs it under both programs' names."""

import os
import signal
import sys
from importlib.machinery import PathFinder

# Importing the package would take longer than most commands do.
package = PathFinder.find_spec("loadstone")
assert package is not None and package.origin is not None
program = os.path.join(os.path.dirname(package.origin), "bin", os.path.basename(sys.argv[0]))
# Python ignores this signal, and the program would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execv(program, [program, *sys.argv[1:]])
