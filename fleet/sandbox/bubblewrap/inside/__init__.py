"""The first processes of a bubblewrap sandbox. They run on its Python: 3.8 or newer, standard library only."""
