# A Sinatra site with one page.
require 'sinatra/base'

class Shop < Sinatra::Base
  PAGE = '<% items.each do |name, price| %><tr><td><%= Rack::Utils.escape_html(name) %></td>' \
         '<td><%= format("%.2f", price) %></td></tr><% end %>'.freeze

  def render_invoice
    items = (1..1000).map { |number| ["item <#{number}>", number / 3.0] }
    erb PAGE, locals: { items: items } # /* RENDER */
  end

  get('/') { render_invoice }
end

run Shop
