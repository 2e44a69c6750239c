"""The words that voxkiln takes from Unicode's CLDR, one file for each locale. `python -m` on this package writes them.

Babel holds all of CLDR in 34 MB, which the plain install has no room for. LICENSE.txt has Unicode's terms.
"""
