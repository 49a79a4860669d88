"""Published studies, rerun on the public interface."""
