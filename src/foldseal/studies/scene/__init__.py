"""Scene state: 3-D reconstruction whose coordinates never see the target."""
