PGEOMETRY V5
NPoints 2 NPrims 1
NPointGroups 0 NPrimGroups 0
NPointAttrib 3 NVertexAttrib 0 NPrimAttrib 0 NAttrib 0
PointAttrib
v 3 vector 0 0 0
name 1 index 2 "a b" c
id 1 int -1
0 0 0 1 (0 0 0 0 40)
1.5 2 3 1 (4 5 6 1 41)
Part 2 0 1
beginExtra
endExtra
