"""Runs cells for as long as the supervisor sends them."""

from scientific_agent.kernel.serve import serve

if __name__ == "__main__":
    serve()
