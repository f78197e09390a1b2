class ReworkLibrary < ActiveRecord::Migration[6.1]
  disable_ddl_transaction!

  def change
    rename_table :writers, :authors
    rename_column :books, :writer_id, :author_id
    reversible do |direction|
      direction.up { change_column :authors, :age, :integer, using: 'age::integer', default: 18 }
      direction.down { change_column :authors, :age, :string, default: nil }
    end
    change_column_null :authors, :name, false, 'unknown'
    change_column_default :books, :price, from: 0, to: 1
    change_table :books, bulk: true do |t|
      t.boolean :sold, default: false, null: false
      t.tsvector :document
      t.bigint :sequel
    end
    add_foreign_key :books, :authors, column: :sequel, validate: false
    reversible do |direction|
      direction.up { add_index :authors, 'lower(name)', unique: true, name: 'one_name', algorithm: :concurrently }
      direction.down { remove_index :authors, name: 'one_name', algorithm: :concurrently }
    end
    add_index :books, %i[author_id title], unique: true, order: { title: 'DESC NULLS LAST' }, comment: 'One of each'
    add_index :books, :title, opclass: :text_pattern_ops, where: 'NOT sold'
    add_index :books, :tags, using: :gin, name: 'by_tag'
    create_join_table :authors, :prizes
  end
end
