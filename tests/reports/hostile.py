"""Names that each format would take for markup."""

SIGNS = 'a_b & 5% #1 $x$ {y} ~ ^ \\ Łódź Győri é [*] |<!`--"> 東京'
HOSTILE = [SIGNS, "<script>alert(1)</script>", "=1+1"]
