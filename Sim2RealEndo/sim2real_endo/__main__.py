import sys

from sim2real_endo.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
