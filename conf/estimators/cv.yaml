# The oracle, and the lasso, SCAD and MCP under 10-fold cross-validation.
oracle: {kind: oracle}
lasso: {kind: lasso, mu: cv}
scad: {kind: scad, mu: cv}
mcp: {kind: mcp, mu: cv}
