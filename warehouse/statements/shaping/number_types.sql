-- The type of each column of text that holds only numbers. A cast would round 0.5 to a whole
-- number, so integers are told by their spelling.
select
    position,
    if(bool_and(regexp_full_match(cell, '-?(0|[1-9]\d{0,17})')), 'bigint', 'double') as number_type
from text_cells
where cell is not null
group by position
having count(try_cast(cell as double)) = count(*)
