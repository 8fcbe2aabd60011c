/*
description: The 97.5% point of Student's t. One row per number of degrees of freedom, up to 200.
materialized: table
unique_key: [degrees]
columns:
  degrees: Degrees of freedom.
  t: How many standard errors a 95% interval reaches to each side.
*/
with counted as (
    select unnest(range(1, 201)) as degrees
)

-- From 10 degrees on, the first terms of the series in 1 / degrees are right to four digits.
select
    degrees,
    coalesce(
        [12.70620, 4.30265, 3.18245, 2.77645, 2.57058, 2.44691, 2.36462, 2.30600, 2.26216][degrees],
        1.959964 + 2.372272 / degrees + 2.8225 / pow(degrees, 2) + 2.5558 / pow(degrees, 3)
    )::double as t
from counted
