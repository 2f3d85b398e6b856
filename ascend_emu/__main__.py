import sys

from ascend_emu.cli import main

if __name__ == "__main__":
    sys.exit(main())
