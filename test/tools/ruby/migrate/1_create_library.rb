class CreateLibrary < ActiveRecord::Migration[6.1]
  def change
    %w[citext hstore pgcrypto].each { |name| enable_extension name }
    create_table :writers, comment: 'Who writes' do |t|
      t.string :name, limit: 50, index: true, comment: 'As printed'
      t.string :age
      t.citext :email
      t.inet :address
      t.hstore :settings, default: {}
      t.integer :books_count, default: 0, null: false
      t.timestamps
    end
    create_table :books, id: :uuid do |t|
      t.references :writer, foreign_key: { on_delete: :cascade }
      t.text :title, null: false, collation: 'C'
      t.decimal :price, precision: 8, scale: 2, default: 0
      t.string :tags, array: true, default: []
      t.jsonb :data, default: {}
      t.interval :reading
      t.int4range :pages
      t.binary :cover
      t.bit :flags, limit: 3
      t.float :weight, default: -1.5
      t.datetime :published, precision: 3, default: -> { 'CURRENT_TIMESTAMP' }
      t.check_constraint 'price >= 0', name: 'not_negative'
    end
  end
end
