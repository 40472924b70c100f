"""Request and response models, shared by every interface."""
