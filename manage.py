#!/usr/bin/env python
from autoplatform.cli import main

if __name__ == "__main__":
    main()
