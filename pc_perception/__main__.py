import sys

from pc_perception.cli import main

sys.exit(main())
