"""Writers for other programs' formats. Each notes what that program's reader would silently get wrong."""
