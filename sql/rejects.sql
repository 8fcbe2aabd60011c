/*
description: Files that could not be loaded, why, and what to do about each.
*/
select
    path,
    reason,
    detail
from rejects
order by path
