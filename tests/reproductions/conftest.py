import sys
from pathlib import Path

# The scripts are not installed. Appending keeps an installed zaptree ahead of the checkout's.
sys.path.append(str(Path(__file__).parents[2]))
