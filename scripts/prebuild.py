"""Do once, for the bundled models, what every first build would. Building a wheel runs this."""

from warehouse.build.project import cache_bundled_files
from warehouse.build.template import write_template

if __name__ == "__main__":
    cache_bundled_files()
    write_template()
