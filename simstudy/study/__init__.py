"""From text to a validated study: composition, expressions and the grid."""
