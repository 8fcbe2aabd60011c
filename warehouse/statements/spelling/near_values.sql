-- The values that someone who wrote $written may have meant, the likeliest first.
with folded as (
    -- Case and the marks between words are what people most often get wrong.
    select
        value,
        regexp_replace(lower(trim(value)), '[-/. ]', '_', 'g') as held,
        regexp_replace(lower(trim($written)), '[-/. ]', '_', 'g') as wanted
    from column_values
),

compared as (
    select
        value,
        held = wanted as is_same,
        -- As with loss and eval_loss, in either direction.
        ends_with(held, '_' || wanted) or ends_with(wanted, '_' || held) as differs_in_prefix,
        -- As with acc and eval_accuracy.
        length(wanted) >= 3 and contains('_' || held, '_' || wanted) as is_abbreviated,
        least(
            damerau_levenshtein(held, wanted),
            damerau_levenshtein(regexp_replace(held, '^[^_]*_', ''), wanted)
        ) as typos,
        -- One slip in five letters, and two at most, still leaves the word that was meant.
        -- Other digits are no slip: seed-2 is another run than seed-1.
        typos <= least((length(wanted) + 1) // 5, 2)
        and regexp_extract_all(held, '\d') = regexp_extract_all(wanted, '\d') as is_mistyped
    from folded
    -- Longer text is prose or JSON, which is slow to compare and which nobody types out.
    where length(held) <= 300
)

select value
from compared
where is_same or differs_in_prefix or is_abbreviated or is_mistyped
qualify rank() over (order by is_same desc, differs_in_prefix desc, is_mistyped desc) = 1
order by typos, value
limit 3
