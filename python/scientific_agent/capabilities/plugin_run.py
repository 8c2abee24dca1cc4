"""plugin.run: the job in which an installed plugin, or one in the workshop, is loaded and called."""

from scientific_agent.plugin_host import run_plugin

if __name__ == "__main__":
    run_plugin()
