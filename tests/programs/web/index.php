<?php
// A site with one page, which Twig renders.
require 'Twig/autoload.php';

const PAGE = '{% for item in items %}<tr><td>{{ item.name|title }}</td>
<td>{{ item.price|number_format(2) }}</td></tr>{% endfor %}';

function render_invoice()
{
    $items = array_map(fn ($n) => ['name' => "item <$n>", 'price' => $n / 3], range(1, 500));
    $twig = new Twig\Environment(new Twig\Loader\ArrayLoader(['page' => PAGE]));
    return $twig->render('page', ['items' => $items]); /* RENDER */
}

echo render_invoice();
