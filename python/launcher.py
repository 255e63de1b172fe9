#!python
"""The wheel's `tilesim` command: becomes the program that lies in the package's folder."""

import os
import sys

import tilesim

program = os.path.join(os.path.dirname(tilesim.__file__), "bin", "tilesim")
os.execv(program, [program, *sys.argv[1:]])
