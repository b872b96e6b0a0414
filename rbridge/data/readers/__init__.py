"""The parts of `read`: a format becomes a Sheet of text or a Table of numbers, and `assemble` a Dataset."""
