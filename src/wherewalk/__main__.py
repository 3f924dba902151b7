"""``python -m wherewalk`` is the command line."""

from wherewalk.cli import main

if __name__ == "__main__":
    main()
