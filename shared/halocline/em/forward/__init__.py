"""What receivers read over a known scene.

`response.forward` is the call that users make. `finite_elements` solves long bodies under surface receivers.
`rectangle` and `dipoles` solve one body at a time, at any depth, from the layered Green's functions in
`green`.
"""
