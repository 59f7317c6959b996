"""The work of models that more than one stage or tool asks for."""
